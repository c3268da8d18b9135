export interface HookModule {
  path: string;
  url: string;
  source: string;
  code: string;
  /** It is a file of an npm package, and so may be CommonJS. */
  isPackaged?: boolean;
  /** Those that are files, in the order written. A `require` counts as dynamic. */
  imports: { specifier: string; path: string; dynamic: boolean }[];
}

/** The start of the code of a module that runs when it is required, and returns nothing to wait for. */
export const COMMON_JS = "(function (exports, require, module, __filename, __dirname, __importLater, __checkpoint) {";
