import { LRUCache } from "lru-cache";

/**
 * The key that each connection last registered. etcd does not check that it is on the list it
 * reads next, so without this a node whose entry went in between would wait unregistered.
 */
export class Registrants {
  readonly #keys = new LRUCache<string, string>({ max: 20_000 });

  note(connection: string, name: string, key: string): void {
    this.#keys.set(`${connection} ${name}`, key);
  }

  /** The key, once: a later watch on the connection may be someone else's. */
  take(connection: string, name: string): string | undefined {
    const key = this.#keys.get(`${connection} ${name}`);
    this.#keys.delete(`${connection} ${name}`);
    return key;
  }
}
