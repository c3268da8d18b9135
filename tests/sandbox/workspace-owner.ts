// Owns a workspace with one program, which has a child of its own. On SIGINT it drains until its input ends.
import process from "node:process";
import { Workspace } from "../../src/tools/local-cluster/workspace.ts";

const workspace = await Workspace.create(process.argv[2], "owned-");
process.on("SIGINT", () => console.log("draining"));
const script = "sleep 60 & echo $$ $! > ../pids.tmp; mv ../pids.tmp ../pids; wait";
workspace.run("sleeper", ["/bin/sh", "-c", script], { PATH: process.env.PATH });
process.stdin.resume().on("end", () => workspace.close().then(() => process.exit(0)));
