export { VERSION } from "./src/common/version.ts";
