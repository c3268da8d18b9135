/** One operator's reconciles since the process started. */
export class Tally {
  total = 0;
  failures = 0;
  failuresInARow = 0;
  active = 0;
  lastError: string | null = null;

  /** `error` is the message of a failure that will be retried. */
  count(error: string | undefined): void {
    this.total++;
    if (error === undefined) {
      this.failuresInARow = 0;
      return;
    }
    this.failures++;
    this.failuresInARow++;
    this.lastError = error;
  }
}
