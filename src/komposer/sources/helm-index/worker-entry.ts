/** What the thread runs. The build puts the bundled code here instead. */
export const WORKER_ENTRY: URL | string = new URL("./worker/main.ts", import.meta.url);
