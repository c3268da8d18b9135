// What the pure part of an operation is given, and what it asks for. The reconciler and `ork test` each carry it out.
import type { Json } from "../../common/json.ts";
import type { HttpCall } from "../../compile/http/call.ts";
import type { Operation } from "../../compile/operations/operation.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Cause, Ledger } from "../../metadata/ledger.ts";
import type { Child } from "../../render/child.ts";
import type { Credential, HttpAnswer, HttpRequest } from "../../render/http-answer.ts";
import type { Admission } from "../../render/pipeline.ts";
import type { Blocker } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import type { Result } from "../change.ts";
import type { Facts } from "../decide/facts.ts";

export interface Situation {
  readonly facts: Facts;
  readonly ledger: Ledger;
  readonly admission: Admission;
  /** With the children as they now are. Absent where the CR can't be rendered, or no spec of it is accepted. */
  readonly rendering?: Rendering;
  /** What came of writing them. */
  readonly results: readonly Result[];
  readonly revisionId?: string;
  /** Set where nothing is really sent, so that a call needs no credential. */
  readonly isSimulated?: boolean;
  /** A few letters that nobody can foresee, so that nobody can make a step's Job before the runtime does. */
  nonce(): string;
}

export interface Due {
  readonly operation: Operation;
  readonly cause: Cause;
  /** For a `change` or `rotation` trigger. */
  readonly from?: Json;
  readonly to?: Json;
  /** Completes "is waiting for …". Absent if it may start. */
  readonly obstacle?: string;
}

/** The ledger is stored first, then the news is told, and then the task is done. */
export interface Move {
  readonly ledger: Ledger;
  readonly news?: readonly News[];
  /** The name of the step whose attempt begins with this move. */
  readonly began?: string;
  readonly task?: Task;
  /** Set where nothing more can be done now. Otherwise the children are brought in line, and the next move follows. */
  readonly rest?: Rest;
}

export interface Rest {
  /** Completes "is waiting for …", where a run is. */
  readonly waitingFor?: string;
}

export interface News {
  readonly reason: string;
  readonly note: string;
  readonly isWarning?: boolean;
}

export type Task =
  | { readonly is: "create job"; readonly job: Child; next(outcome: Creation): Move }
  | { readonly is: "read job"; readonly job: KubeObject; next(end: JobEnd): Move }
  | { readonly is: "stop job"; readonly job: KubeObject }
  | {
    readonly is: "call";
    readonly call: HttpCall;
    readonly request: HttpRequest;
    readonly credential?: Credential;
    /** The same each time that this step of this run is sent. */
    readonly key: string;
    next(answer: HttpAnswer): Move;
  };

export type Creation = { readonly uid: string } | { readonly refusal: Blocker };

/** How the last pod of a Job ended. */
export type JobEnd =
  | { readonly message: string; readonly exitCode?: number; readonly mounts: ReadonlySet<string> }
  | { readonly message?: undefined; readonly lost: string };
