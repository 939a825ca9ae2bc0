/* exported encode */

/**
 * Returns this value, once it has settled, as JSON of at most limit characters.
 * @this {unknown}
 * @param {number} limit
 */
async function encode(limit) {
  "use strict";
  /** @type {object[]} the objects that are being written, outermost first */
  const ancestors = [];
  /** @type {object[]} what each of them stands for */
  const originals = [];

  /** @this {object} @param {string} key @param {any} value */
  function replace(key, value) {
    switch (typeof value) {
      case "bigint": case "symbol": case "function": return String(value);
      case "number": return Number.isFinite(value) ? value : String(value);
    }
    if (typeof value !== "object" || value === null) return value;
    if (value.window === value) return "[window]";
    if (value instanceof Element) return value.outerHTML;
    if (value instanceof Node) return value.textContent ?? value.nodeName;
    if (value instanceof Error || value instanceof RegExp) return String(value);

    originals.length = ancestors.length = ancestors.lastIndexOf(this) + 1;
    if (originals.includes(value)) return "[circular]";
    const plain = value instanceof Map ? Object.fromEntries(value)
      : !Array.isArray(value) && value[Symbol.iterator] && !value.next ? Array.from(value) : value;
    originals.push(value);
    ancestors.push(plain);
    return plain;
  }
  return (JSON.stringify(await this, replace) ?? "null").slice(0, limit);
}
