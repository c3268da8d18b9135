// Starts a control plane with this process's environment, and prints its progress and its fate.
import { startControlPlane } from "../../src/tools/local-cluster/control-plane.ts";

try {
  const plane = await startControlPlane({ controllers: false, progress: console.log });
  console.log("Started");
  console.log(await plane.exited);
  await plane.stop();
} catch (error) {
  console.log(error.message);
}
