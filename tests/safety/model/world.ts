// One history's cluster, runtime and clock, and the faults that are in force.
import { UserError } from "../../../src/common/errors.ts";
import { VirtualClock } from "../../support/virtual-clock.ts";
import { runControllers } from "./controllers.ts";
import { Oracle } from "./oracle.ts";
import { startRuntime } from "./runtime.ts";
import { idOf, isGoing, Server } from "./server.ts";

/** Passes take no time here, so a loop of them would never let the clock move. */
const MOST_PASSES_AT_ONE_TIME = 100;

export class World {
  clock = new VirtualClock();
  server = new Server(this.clock);
  oracle = new Oracle(this);
  /** What happened, for the message of a failure. */
  trace = [];
  hook = { resources: ["returnedConfig", "returnedDatabase", "returnedToken"], values: { isWanted: true } };
  /** In milliseconds: of the watch on each kind, and of Kubernetes' own controllers. */
  lags = {};
  /** `{ is, after }`: what befalls the runtime's request after so many more. */
  fault;
  runtime;
  /** The Katalog with which a pass last ended well. */
  lastRun;
  stalled;
  writeRequests = 0;
  #areControllersDue = false;
  #passes = { count: 0 };

  /** `cast` are the roles that edits may touch. */
  constructor(cast, katalog) {
    this.cast = cast;
    this.katalog = katalog;
    this.server.listeners.add((before, after, actor) => {
      const verb = !before ? "creates" : !after ? "removes" : isGoing(after) > isGoing(before) ? "deletes" : "updates";
      this.trace.push(`    ${actor.key ? `the pass for ${actor.key}` : actor} ${verb} ${idOf(after ?? before)}`);
      this.oracle.judge(before, after, actor);
      this.#wakeControllers();
    });
  }

  async restart() {
    this.stop();
    this.runtime = await startRuntime(this);
  }

  stop() {
    this.runtime?.stop();
    this.runtime = undefined;
  }

  crash() {
    this.trace.push("    the runtime crashes");
    this.stop();
  }

  takeFault() {
    if (!this.fault || this.fault.after-- > 0) return undefined;
    const { is } = this.fault;
    this.fault = undefined;
    this.trace.push(`    a request meets its ${is}`);
    return is;
  }

  /** Holds a request up, so that the next step happens in the middle of a pass. */
  stall() {
    return (this.stalled ??= Promise.withResolvers()).promise;
  }

  resume() {
    this.stalled?.resolve();
    this.stalled = undefined;
  }

  countPass() {
    if (this.#passes.time !== this.clock.now()) this.#passes = { time: this.clock.now(), count: 0 };
    if (++this.#passes.count === MOST_PASSES_AT_ONE_TIME) this.oracle.fail("The runtime spins");
    return this.#passes.count < MOST_PASSES_AT_ONE_TIME;
  }

  noteFailure(key, error) {
    this.trace.push(`    the pass for ${key} fails: ${error.message}`);
    if (!(error instanceof UserError)) this.oracle.fail(`A pass tripped: ${error.stack}`);
  }

  #wakeControllers() {
    if (this.#areControllersDue) return;
    this.#areControllersDue = true;
    this.clock.after(this.lags.controllers ?? 0, () => {
      runControllers(this.server);
      this.#areControllersDue = false;
    });
  }
}
