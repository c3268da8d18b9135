export const MAX_BYTES = 8 * 1024 * 1024;
export const MAX_DEPTH = 100;
export const MAX_NODES = 200_000;
/** Comments and blank lines are no nodes, but take as long to parse. */
export const MAX_LINES = 400_000;

export const TOO_LARGE = "The file is larger than the limit of 8 MiB";
export const TOO_DEEP = "The file is nested deeper than the limit of 100 levels";
export const TOO_MANY_NODES = "The file has more than the limit of 200,000 nodes after aliases are expanded";
export const TOO_MANY_LINES = "The file has more than the limit of 400,000 lines";

/** Stops the reading of a file at the first place where it is over a limit. */
export class LimitError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}
