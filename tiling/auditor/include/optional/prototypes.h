// The graph's prototypes, which some hosts include. The definition says the same, so they are ignored.
#pragma once

namespace standin {

struct Prototype {
    constexpr Prototype ignored() const { return *this; }
};

}  // namespace standin

#define REG_OP(op) static const auto standin_prototype_##op = ::standin::Prototype()
#define INPUT(...) ignored()
#define OPTIONAL_INPUT(...) ignored()
#define DYNAMIC_INPUT(...) ignored()
#define OUTPUT(...) ignored()
#define DYNAMIC_OUTPUT(...) ignored()
#define ATTR(...) ignored()
#define REQUIRED_ATTR(...) ignored()
#define DATATYPE(...) ignored()
#define OP_END_FACTORY_REG(op) ignored();
