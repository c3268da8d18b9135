import { entriesOf, getKey, isObject, type Json, stringifyJson } from "../../common/json.ts";
import type { Path } from "../../expression/expression.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { ANY, type FieldType, typeOfKey } from "../../kube/field-type.ts";
import { hasHole, HOLE, isOpen } from "./draft.ts";

export interface Fault {
  readonly path: Path;
  readonly value: Json | undefined;
  /** Goes after the field's name. */
  readonly problem: string;
  readonly hint?: string;
  /** The problem is the map's, with the last key of `path`. */
  readonly isOfKey?: boolean;
}

/** One place in a draft. It says what is sure of the value there, and collects the faults that rules find. */
export class Part {
  readonly value: Json | undefined;
  readonly type: FieldType;
  readonly key: string;
  readonly faults: Fault[];
  readonly #parent?: Part;
  /** Whether a key that it lacks may still be there for some CR. */
  readonly #isOpen: boolean;

  constructor(value: Json | undefined, type: FieldType, parent?: Part, key = "") {
    this.value = value ?? undefined;
    this.type = type;
    this.key = key;
    this.faults = parent?.faults ?? [];
    this.#parent = parent;
    this.#isOpen = isObject(value) ? isOpen(value) : this.value !== undefined;
  }

  get path(): Path {
    return this.#parent ? [...this.#parent.path, this.key] : [];
  }

  /** To Kubernetes, an empty text or list is no value either. */
  get isAbsent(): boolean {
    const { value } = this;
    return value === undefined || value === "" || (Array.isArray(value) && value.length === 0);
  }

  /** It has a value for every CR. Where a template decides, it is neither this nor absent. */
  get isSet(): boolean {
    const { value } = this;
    if (Array.isArray(value)) return this.items.some(({ isSet }) => isSet);
    return isObject(value) ? !this.#isOpen : !this.isAbsent && value !== HOLE;
  }

  /** The text, if all of it is written out. */
  get text(): string | undefined {
    return typeof this.value === "string" && !hasHole(this.value) ? this.value : undefined;
  }

  get number(): number | undefined {
    return typeof this.value === "number" || typeof this.value === "bigint" ? Number(this.value) : undefined;
  }

  get items(): Part[] {
    const items = Array.isArray(this.value) ? this.value : [];
    return items.map((item, index) => this.#inner(`${index}`, item));
  }

  get entries(): Part[] {
    const entries = isObject(this.value) ? entriesOf(this.value) : [];
    return entries.filter(([, item]) => item !== null).map(([key, item]) => this.#inner(key, item));
  }

  /** For messages. */
  get shown(): string {
    return typeof this.value === "string" ? show(this.value) : stringifyJson(this.value ?? null);
  }

  at(key: string, ...rest: string[]): Part {
    const part = this.#inner(key, getKey(this.value, key) ?? (this.#isOpen ? HOLE : undefined));
    return rest.length === 0 ? part : part.below(rest);
  }

  below(path: Path): Part {
    return path.reduce<Part>((parent, key) => parent.at(key), this);
  }

  is(...values: Json[]): boolean {
    return values.includes(this.value ?? null);
  }

  mayBe(...values: Json[]): boolean {
    return hasHole(this.value) || this.is(...values);
  }

  refuse(problem: string, hint?: string): void {
    this.faults.push({ path: this.path, value: this.value, problem, hint });
  }

  refuseKey(problem: string): void {
    this.faults.push({ path: this.path, value: this.value, problem, isOfKey: true });
  }

  expect(wanted: string, hint?: string): void {
    this.refuse(`must be ${wanted}, got ${this.shown}`, hint);
  }

  /** Reports its absence at the nearest part that is there. */
  require(reason = ""): void {
    if (!this.isAbsent) return;
    if (this.value !== undefined) return this.refuse(`must not be empty${reason}`);
    const owner = this.#parent!.#nearest();
    owner.refuse(`needs "${this.path.slice(owner.path.length).join(".")}"${reason}`);
  }

  #nearest(): Part {
    return this.value === undefined && this.#parent ? this.#parent.#nearest() : this;
  }

  #inner(key: string, value: Json | undefined): Part {
    return new Part(value, typeOfKey(this.type, key) ?? ANY, this, key);
  }
}

export function show(text: string): string {
  return quote(text.replaceAll(HOLE, "{{…}}"));
}
