// Finds out which parts of its CR's status a hook reads, so that only a change to those runs it again.
import { inspect } from "node:util";
import { isObject } from "../common/json.ts";

/**
 * Returns the paths below `status`, to which each read from now on is added. It uses accessors and not a Proxy, which
 * `structuredClone` would refuse. So a key that is missing shows only as a read of the map that lacks it.
 */
export function trackStatusReads(cr: object): string[][] {
  const reads: string[][] = [];
  function track(parent: Record<string, unknown>, key: string, path: string[]): void {
    const value = parent[key];
    const settle = (value: unknown) =>
      void Reflect.defineProperty(parent, key, { value, writable: true, enumerable: true, configurable: true });
    let isRead = false;
    function get(): unknown {
      if (isRead) return value;
      isRead = true;
      reads.push(path);
      if (isObject(value)) { for (const below of Object.keys(value)) track(value, below, [...path, below]); }
      settle(value);
      return value;
    }
    Object.defineProperty(parent, key, { get, set: settle, enumerable: value !== undefined, configurable: true });
    // Otherwise a log line would show accessors in place of values.
    Object.defineProperty(parent, inspect.custom, { value: () => ({ ...parent }), configurable: true });
  }
  track(cr as Record<string, unknown>, "status", []);
  return reads;
}
