/** Rendering can't wait, so a cache that isn't there yet throws this, and the render is started again afterwards. */
export class NotLoaded extends Error {
  readonly load: (signal: AbortSignal) => Promise<unknown>;

  constructor(load: (signal: AbortSignal) => Promise<unknown>) {
    super("A cache is still loading");
    this.load = load;
  }
}

export async function whenLoaded<T>(compute: () => T, signal: AbortSignal): Promise<T> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return compute();
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      await error.load(signal);
    }
  }
}
