import { buildDist } from "./build/dist.ts";

console.error(`Built ${await buildDist()}`);
