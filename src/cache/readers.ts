import type { KubeObject } from "../kube/objects.ts";
import { controllerUid } from "../metadata/controlled.ts";
import type { ObjectQuery } from "../render/world.ts";

interface Interest {
  readonly watch: string;
  readonly topic: string;
  isFresh: boolean;
}

function topicOf({ namespace = "*", name = "*", controller }: ObjectQuery): string {
  return controller ? controller.uid : `${namespace}/${name}`;
}

/** Which CRs read which watched objects. */
export class Readers {
  readonly #byWatch = new Map<string, Map<string, Set<string>>>();
  readonly #byReader = new Map<string, Map<string, Interest>>();
  readonly #onUnread: (watch: string) => void;

  constructor(onUnread: (watch: string) => void) {
    this.#onUnread = onUnread;
  }

  add(reader: string, watch: string, query: ObjectQuery): void {
    const topic = topicOf(query);
    const topics = this.#byWatch.get(watch) ?? new Map<string, Set<string>>();
    this.#byWatch.set(watch, topics.set(topic, (topics.get(topic) ?? new Set()).add(reader)));
    const interests = this.#byReader.get(reader) ?? new Map<string, Interest>();
    this.#byReader.set(reader, interests.set(`${watch} ${topic}`, { watch, topic, isFresh: true }));
  }

  of(watch: string, object: KubeObject): string[] {
    const { namespace, name } = object.metadata;
    const topics = [...[{ namespace, name }, { namespace }, { name }, {}].map(topicOf), controllerUid(object) ?? ""];
    return topics.flatMap((topic) => [...this.#byWatch.get(watch)?.get(topic) ?? []]);
  }

  all(watch: string): string[] {
    return [...this.#byWatch.get(watch)?.values() ?? []].flatMap((readers) => [...readers]);
  }

  /** Drops what `reader` hasn't added again since the last call. */
  endReads(reader: string): void {
    const interests = this.#byReader.get(reader);
    if (!interests) return;
    for (const [key, interest] of interests) {
      if (!interest.isFresh) {
        interests.delete(key);
        this.#remove(reader, interest);
      }
      interest.isFresh = false;
    }
    if (interests.size === 0) this.#byReader.delete(reader);
  }

  #remove(reader: string, { watch, topic }: Interest): void {
    const topics = this.#byWatch.get(watch)!;
    const readers = topics.get(topic)!;
    readers.delete(reader);
    if (readers.size === 0) topics.delete(topic);
    if (topics.size > 0) return;
    this.#byWatch.delete(watch);
    this.#onUnread(watch);
  }
}
