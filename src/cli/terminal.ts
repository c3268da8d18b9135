import process from "node:process";
import type { Writable } from "node:stream";
import { codeOf, UserError } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import { counted } from "../common/numbers.ts";
import { type Diagnostics, formatDiagnostic } from "../katalog/diagnostics.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { OutputFormat } from "./options.ts";
import { formatData } from "./output.ts";

/** Control characters other than tab, newline, and a carriage return that ends a line. */
const CONTROL = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)/g;

/** One output stream, which stays quiet once it has failed. */
class Channel {
  readonly #stream: Writable;
  #written: Promise<void> = Promise.resolve();
  #failure: Error | undefined;

  constructor(stream: Writable) {
    this.#stream = stream.on("error", (error) => this.#failure ??= error);
  }

  /** Its reader has gone. */
  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  write(text: string): void {
    if (this.#failure || text === "") return;
    this.#written = new Promise((resolve) => {
      const done = (error?: Error | null) => {
        this.#failure ??= error ?? undefined;
        resolve();
      };
      try {
        this.#stream.write(text, done);
      } catch (error) {
        done(error as Error);
      }
    });
  }

  /** Waits until everything is written, and gives the failure if there was one. */
  async flush(): Promise<Error | undefined> {
    await this.#written;
    // A reader that has had enough, such as `head`, is no failure.
    return codeOf(this.#failure) === "EPIPE" ? undefined : this.#failure;
  }
}

/** Where commands write: results to standard output, and everything else to standard error. */
export class Terminal {
  readonly out = new Channel(process.stdout);
  readonly err = new Channel(process.stderr);
  /** Whether a person is reading standard error. */
  readonly interactive = process.stderr.isTTY === true;
  readonly color = this.interactive && !process.env.NO_COLOR && process.env.TERM !== "dumb";

  /** Writes a message for a person. It may quote files and objects, so it can't carry terminal escapes. */
  say(message: string): void {
    const text = message.replace(CONTROL, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);
    this.err.write(`${text}\n`);
  }

  /** Writes a result: as data if a format was asked for, and otherwise as `lines`. */
  print(data: Json, format: OutputFormat | undefined, lines: readonly string[] = []): void {
    this.out.write(format ? formatData(data, format) : lines.map((line) => `${line}\n`).join(""));
  }

  /** Writes what kubectl can read: YAML documents, or a `List`. */
  printManifests(items: KubeObject[], format: OutputFormat): void {
    if (format === "json") this.print({ apiVersion: "v1", kind: "List", items }, format);
    else this.out.write(items.map((manifest) => formatData(manifest, format)).join("---\n"));
  }

  /** Prints every diagnostic, and ends the command if any is an error. */
  report(diagnostics: Diagnostics): void {
    for (const found of diagnostics.all) this.err.write(`${formatDiagnostic(found, { color: this.color })}\n\n`);
    throwIfFailed(diagnostics);
  }
}

export function throwIfFailed({ errors }: Diagnostics): void {
  if (errors.length > 0) throw new UserError(`Found ${counted(errors.length, "error")}`);
}
