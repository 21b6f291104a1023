import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLeaving } from "../parts/hooks.ts";
import { isInconclusive } from "../service/call.ts";
import { useFollowed } from "../service/follow.ts";
import { type Order, type OrderAnswer, type Outlook, previewOf, send } from "./orders.ts";

/** While it is `checking`, an order can still be called off. Once it is `sent`, it cannot. */
export type Phase = "asking" | "checking" | "sent";

/** What has come of an order that has had no answer of success. */
export type Fate = "unconfirmed" | "not-done" | "in-doubt" | "done";

/** An order, with what was said of it. */
interface Said {
  order: Order;
  outlook: Outlook;
}

/** An order on its way from being shown to being carried out. */
export interface OrderInHand {
  /** Nothing, until the service has first answered. */
  outlook: Outlook | undefined;
  /** Why that may not be current. */
  error: Error | undefined;
  phase: Phase;
  fate: Fate;
  /** Takes what is shown now as read. */
  agree(): void;
  /** Sends the order if what was read is still true. Resolves to nothing if the dialog went before that. */
  give(
    key: string,
    reason: string,
  ): Promise<{ next: OrderAnswer | undefined; outlook: Outlook } | undefined>;
}

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** What the service now says of an order whose answer was lost. */
function fateInDoubt({ order: { action }, outlook: { isCarriedOut, obstacle } }: Said): Fate {
  if (isCarriedOut || (action === "delete" && obstacle?.code === "deleted")) return "done";
  // The service remembers neither a new key's order, nor any of a token that has gone.
  if (action === "rekey" || action === "delete") return "in-doubt";
  return obstacle?.code === "rotated" || obstacle?.code === "other-life" ? "not-done" : "in-doubt";
}

/** Keeps asking what an order would do, and gives it only on what was read. */
export function useOrder(order: Order): OrderInHand {
  const leaving = useLeaving();
  const [phase, setPhase] = useState<Phase>("asking");
  const [tried, setTried] = useState<Fate>("unconfirmed");
  const [shown, setShown] = useState<Said>();
  const agreed = useRef<Said>(undefined);
  const { data, error, refresh } = useFollowed<Said>({
    question: JSON.stringify(order.fields),
    interval: 1000,
    read: async () => ({ order, outlook: await previewOf(order) }),
  });
  useLayoutEffect(() => {
    // The order's own doing is no news.
    if (!data || phase === "sent") return;
    setShown(data);
    if (!isSame(agreed.current?.order.fields, data.order.fields)) agreed.current = data;
  }, [data]);

  /** Resolves to what is true now, if that is what was read. Fields may have been typed faster than they were shown. */
  async function check(read: Said): Promise<Outlook> {
    const [outlook, ofRead] = await Promise.all([
      previewOf(order),
      isSame(read.order.fields, order.fields) ? undefined : previewOf(read.order),
    ]);
    const latest = { order, outlook };
    agreed.current = latest;
    setShown(latest);
    if (tried === "in-doubt" && fateInDoubt(latest) === "done") return outlook;
    const isAsRead =
      isSame(ofRead ?? outlook, read.outlook) && isSame(outlook.dangers, read.outlook.dangers);
    if (isAsRead && !outlook.obstacle) return outlook;
    const outcome = tried === "in-doubt" ? "the order was not sent again" : "nothing was done";
    throw new Error(`The token has changed, so ${outcome}. Read the above again.`);
  }

  async function give(key: string, reason: string): ReturnType<OrderInHand["give"]> {
    if (!agreed.current) return undefined;
    if (tried === "unconfirmed") setTried("not-done");
    setPhase("checking");
    try {
      const outlook = await check(agreed.current);
      if (leaving.aborted) return undefined;
      setPhase("sent");
      const next = await send(order, { key, reason, force: outlook.needsForce }).catch(
        (failure: unknown) => {
          if (isInconclusive(failure)) setTried("in-doubt");
          throw failure;
        },
      );
      return { next, outlook };
    } catch (failure) {
      setPhase("asking");
      refresh();
      throw failure;
    }
  }

  return {
    ...{ outlook: shown?.outlook, error, phase, give },
    fate: tried === "in-doubt" && shown ? fateInDoubt(shown) : tried,
    agree: () => {
      agreed.current = shown;
    },
  };
}
