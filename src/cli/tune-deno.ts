// Tunes a long-lived process under Deno. It affects the whole process, so `ork run` does it and `start()` doesn't.
import process from "node:process";

const TRIM_EVERY_MS = 10_000;

export function tuneDeno(): void {
  if (!process.versions.deno) return;
  seedCrypto();
  returnFreedMemory();
}

/** The first TLS handshake would stop to seed the random generator. Making a key does that on another thread. */
function seedCrypto(): void {
  crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]).catch(() => {});
}

/** Socket buffers come from glibc's allocator, which keeps the pages of a burst until it is told to give them back. */
function returnFreedMemory(): void {
  if (Deno.permissions.querySync({ name: "ffi" }).state !== "granted") return;
  try {
    const { symbols } = Deno.dlopen("libc.so.6", { malloc_trim: { parameters: ["usize"], result: "i32" } });
    Deno.unrefTimer(setInterval(() => symbols.malloc_trim(0n), TRIM_EVERY_MS));
  } catch {
    // The C library isn't glibc.
  }
}
