// Reads calls, one a line: operator, cores, UB bytes, input count, then each input's dtype, rank and sizes.
// Prints each call's result as JSON, or null if the tiling function refuses it.
#include <cstdio>
#include <iostream>
#include <map>
#include <string>

#include "register/op_impl_registry.h"

gert::Registry& gert::registered(const char* type) {
    static std::map<std::string, Registry> all;
    return all[type];
}

int main() {
    std::string type;
    fe::PlatFormInfos platform;
    for (size_t count, dtype, rank; std::cin >> type >> platform.cores >> platform.ub_bytes >> count;) {
        gert::Context inputs;
        while (count-- && std::cin >> dtype >> rank) {
            inputs.descs.push_back({ge::DataType(dtype)});
            inputs.shapes.push_back({{std::vector<int64_t>(rank)}});
            for (int64_t& size : inputs.shapes.back().shape.dims) std::cin >> size;
        }
        gert::TilingContext tiling;
        gert::InferShapeContext shapes{inputs, {}};
        gert::InferDataTypeContext types{inputs, {}};
        static_cast<gert::Context&>(tiling) = inputs, tiling.platform = &platform;
        const gert::Registry& op = gert::registered(type.c_str());
        if (op.tiling(&tiling) != ge::GRAPH_SUCCESS) {
            std::cout << "null\n";
            continue;
        }
        if (op.shapes(&shapes) != ge::GRAPH_SUCCESS || op.types(&types) != ge::GRAPH_SUCCESS) return 1;
        std::printf("[%lu, %lu, %lu, %lu, \"", tiling.block_dim, tiling.key, tiling.workspace, tiling.schedule_mode);
        for (uint8_t byte : tiling.data) std::printf("%02x", byte);
        std::printf("\"");
        for (size_t i = 0; i < shapes.outputs.size(); ++i) {
            std::printf(", [%d", types.outputs.at(i));
            for (int64_t size : shapes.outputs[i].dims) std::printf(", %ld", size);
            std::printf("]");
        }
        std::printf("]\n");
    }
}
