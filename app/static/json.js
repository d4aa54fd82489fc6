// JSON whose integers are BigInts: a tiling's pass 2^53, where a Number would round them.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parse(text) {
  const boxed = text.replace(STRING_OR_NUMBER, (token) => (/^-?\d+$/.test(token) ? `{"#":"${token}"}` : token));
  return JSON.parse(boxed, (_, value) => (typeof value?.["#"] === "string" ? BigInt(value["#"]) : value));
}

/** Keys whose value is undefined are left out. Infinity is 1e999, as in the service's replies. */
export function stringify(value) {
  if (typeof value === "bigint") return String(value);
  if (value === Infinity || value === -Infinity) return value > 0 ? "1e999" : "-1e999";
  if (Array.isArray(value)) return `[${value.map(stringify).join(", ")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const given = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${given.map(([key, item]) => `${JSON.stringify(key)}: ${stringify(item)}`).join(", ")}}`;
}
