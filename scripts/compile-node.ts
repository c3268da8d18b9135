import { buildDist } from "./build/dist.ts";
import { buildSingleExecutable } from "./build/single-executable.ts";

console.error(`Built ${await buildSingleExecutable(await buildDist())}`);
