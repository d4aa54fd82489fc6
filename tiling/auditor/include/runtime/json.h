// Writes the JSON of the replies.
#pragma once

namespace standin {

std::string json(const std::string& text) {
    std::string quoted = "\"";
    for (unsigned char letter : text) {
        char escape[8];
        snprintf(escape, sizeof escape, "\\u%04x", letter);
        if (letter < ' ' || letter == '"' || letter == '\\') quoted += escape;
        else quoted += letter;
    }
    return quoted + '"';
}

std::string json(const char* text) { return json(std::string(text)); }
std::string json(bool value) { return value ? "true" : "false"; }
std::string json(ge::DataType type) { return json(ge::TypeUtils::DataTypeToSerialString(type)); }
std::string json(ge::Format format) { return json(ge::GetFormatName(format)); }

template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
std::string json(T number) {
    if constexpr (std::is_integral_v<T>) return std::to_string(number);
    if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    char text[32];
    return std::string(text, std::to_chars(text, text + sizeof text, number).ptr);
}

void append(std::string& items, const std::string& item) { items += (items.empty() ? "" : ",") + item; }

template <class T>
std::string json(const std::vector<T>& values) {
    std::string items;
    for (const T& value : values) append(items, json(value));
    return '[' + items + ']';
}

template <class T>
void add(std::string& members, const char* name, const T& value) {
    append(members, json(name) + ':' + json(value));
}

}  // namespace standin
