import type * as Oak from "@oakserver/oak";

/** Imports oak without its warning about `send()`, which isn't used here. */
export async function importOak(): Promise<typeof Oak> {
  const { warn } = console;
  console.warn = (...values: unknown[]) => {
    if (!String(values[0]).startsWith("oak send()")) warn(...values);
  };
  try {
    return await import("@oakserver/oak");
  } finally {
    console.warn = warn;
  }
}
