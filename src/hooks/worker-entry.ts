/** What a hook's thread runs. A single executable can't load a file, so the build puts the bundled code here instead. */
export const WORKER_ENTRY: URL | string = new URL("./worker/main.ts", import.meta.url);
