import process from "node:process";

const EVERY_MS = 10_000;

/**
 * Deno takes each socket read from glibc's allocator, which keeps the pages of a burst for good: tens of megabytes.
 * This has it hand back what is free, for as long as the process lasts. Anywhere else it does nothing.
 */
export function returnFreedMemory(): void {
  if (!process.versions.deno || Deno.permissions.querySync({ name: "ffi" }).state !== "granted") return;
  try {
    const { symbols } = Deno.dlopen("libc.so.6", { malloc_trim: { parameters: ["usize"], result: "i32" } });
    Deno.unrefTimer(setInterval(() => symbols.malloc_trim(0n), EVERY_MS));
  } catch {
    // The C library isn't glibc.
  }
}
