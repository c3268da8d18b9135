import process from "node:process";
import type { Terminal } from "./terminal.ts";

/** Lines that keep changing. A terminal has them redrawn in place, and a log gets each line that is new. */
export class LiveText {
  readonly #out: Terminal["out"];
  readonly #isScreen = process.stdout.isTTY === true && process.env.TERM !== "dumb";
  #lines: readonly string[] = [];
  /** How many rows of the screen the next drawing replaces. */
  #rows = 0;

  constructor({ out }: Terminal) {
    this.#out = out;
  }

  show(lines: readonly string[]): void {
    const before = this.#lines;
    this.#lines = lines;
    if (!this.#isScreen) return this.#out.write(textOf(lines.filter((line) => !before.includes(line))));
    // The cursor can't go back above the screen, or count rows that the terminal has wrapped.
    const [width, height] = [process.stdout.columns || 80, Math.max(process.stdout.rows || 24, 3)];
    const rows = lines.flatMap((line) => line.match(new RegExp(`.{1,${Math.max(width - 1, 1)}}`, "gu")) ?? [""]);
    const fitting = rows.length < height ? rows : [...rows.slice(0, height - 2), "…"];
    this.#replace(`\x1b[?7l${textOf(fitting)}\x1b[?7h`, fitting.length);
  }

  /** Leaves the last lines in full, so that something else can be written below them. */
  end(): void {
    if (this.#rows > 0) this.#replace(textOf(this.#lines), 0);
  }

  #replace(text: string, rows: number): void {
    this.#out.write((this.#rows > 0 ? `\x1b[${this.#rows}F\x1b[J` : "") + text);
    this.#rows = rows;
  }
}

function textOf(lines: readonly string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}
