export const V8_FLAGS: readonly string[] = [
  // Left alone, V8 lets a hundred megabytes of garbage gather under load. Tighter limits slow large conversions down.
  "--max-semi-space-size=8",
  "--heap-growing-percent=50",
  // Deno pools its read buffers by thread, so each thread that freed some would keep 8 MB that it never uses.
  "--no-concurrent-array-buffer-sweeping",
  // Up to Maglev. TurboFan takes megabytes to run, and gains little on work that is mostly I/O and JSON.
  "--max-opt=2",
  // Each compiling thread would get its own malloc arena, which never shrinks.
  "--no-concurrent-recompilation",
];

/** What the Deno binary is compiled with. The tests run the bundle with the same. */
export const DENO_FLAGS: readonly string[] = ["--allow-all", "--no-config", `--v8-flags=${V8_FLAGS.join()}`];
