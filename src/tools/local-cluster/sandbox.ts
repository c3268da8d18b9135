import { systemClock } from "../../common/clock.ts";
import { type Logger, silentLogger } from "../../common/logger.ts";
import { connect } from "../../kube/connect.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { simulatePods } from "./pod-simulator.ts";

/** A control plane whose pods are simulated until it stops. */
export async function startSandbox(options: ControlPlaneOptions & { log?: Logger } = {}): Promise<ControlPlane> {
  const plane = await startControlPlane(options);
  try {
    const services = { clock: systemClock, log: options.log ?? silentLogger };
    // An empty environment keeps the user's proxy out of it.
    const { client } = await connect({ kubeconfig: plane.kubeconfig }, { ...services, env: {} });
    const stopping = new AbortController();
    const simulation = simulatePods({ client, ...services, signal: stopping.signal });
    return {
      ...plane,
      async stop() {
        stopping.abort();
        await simulation;
        client.close();
        await plane.stop();
      },
    };
  } catch (error) {
    await plane.stop();
    throw error;
  }
}
