// Keeps one CR's secrets out of what is shown for it.
import { Buffer } from "node:buffer";
import { asObject, type Json, jsonEqual, stringifyJson } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { contentOf, type FieldChange, type Leaves } from "./fields.ts";

export const MASK = "(masked)";

/** A shorter text is found inside too many innocent ones, so it is masked only where it stands alone. */
const SHORTEST_SOUGHT = 6;
const PUBLIC_IN_SECRET = /^(apiVersion|kind|type|immutable|metadata\.(labels|finalizers|ownerReferences))\b/;
const QUOTED = /"(?:[^"\\]|\\.)*"|(?<=value: )-?\d+/g;

/** Whether a field may be shown with this new value. */
export type Clearance = (path: string, value: Json | undefined) => boolean;

export function clearanceOfSecret(path: string): boolean {
  return PUBLIC_IN_SECRET.test(path);
}

/** Clears what is rendered the same without the sensitive values. */
export function clearanceBy(publicLeaves: Leaves | undefined): Clearance {
  return (path, value) => value !== undefined && jsonEqual(publicLeaves?.get(path), value);
}

export class Masks {
  readonly #texts = new Set<string>();

  addText(text: string): void {
    if (text) this.#texts.add(text);
  }

  addSecret(secret: KubeObject): void {
    for (const encoded of Object.values(asObject(secret.data))) {
      this.addText(String(encoded));
      this.addText(Buffer.from(String(encoded), "base64").toString().trim());
    }
  }

  /** Notes the values that were sent and may not be shown, since a refusal may repeat them. */
  addUncleared(object: KubeObject, isCleared: Clearance): void {
    for (const [path, value] of contentOf(object)) {
      if (isCleared(path, value) || /^(apiVersion|kind)$/.test(path)) continue;
      for (const item of [value].flat()) {
        if (typeof item === "string" && item.length >= SHORTEST_SOUGHT) {
          this.addText(item);
        }
      }
    }
  }

  text(text: string, { hidesQuoted = false } = {}): string {
    const sought = [...this.#texts].filter(({ length }) => length >= SHORTEST_SOUGHT)
      .sort((a, b) => b.length - a.length);
    return sought.reduce((rest, secret) => rest.replaceAll(secret, MASK), text)
      .replace(
        QUOTED,
        (quoted) => hidesQuoted || this.#texts.has(quoted.slice(1, -1)) ? MASK : quoted,
      );
  }

  field(change: FieldChange, isCleared: Clearance): FieldChange {
    const path = this.text(change.path);
    const holdsSecret = [change.old, change.new].flat().some((value) => {
      const text = typeof value === "string" ? value : stringifyJson(value ?? null);
      return (typeof value === "string" && this.#texts.has(text)) ||
        this.#contains(text);
    });
    if (!holdsSecret && isCleared(change.path, change.new)) {
      return { ...change, path };
    }
    const hide = (value: Json | undefined) => value === undefined ? undefined : MASK;
    return { path, old: hide(change.old), new: hide(change.new), masked: true };
  }

  #contains(text: string): boolean {
    return this.#texts.values().some((secret) => secret.length >= SHORTEST_SOUGHT && text.includes(secret));
  }
}
