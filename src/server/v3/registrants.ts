import { LRUCache } from "lru-cache";

/**
 * The key that each connection last registered. etcd does not check that it is on the list it
 * reads next, so without this a node whose entry went in between would wait unregistered.
 */
export class Registrants {
  readonly #keys = new LRUCache<string, string>({ max: 20_000 });

  note(connection: string, id: string, key: string): void {
    this.#keys.set(`${connection} ${id}`, key);
  }

  /** The key, once: a later watch on the connection may be someone else's. */
  take(connection: string, id: string): string | undefined {
    const key = this.#keys.get(`${connection} ${id}`);
    this.#keys.delete(`${connection} ${id}`);
    return key;
  }
}
