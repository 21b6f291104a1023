import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { FleetCard } from "../cards/fleet.tsx";
import { NewTokenForm } from "../cards/new-token.tsx";
import { Alert, Card, PageTitle } from "../parts/frames.tsx";
import { useLeaving } from "../parts/hooks.ts";
import { Form } from "../parts/inputs.tsx";
import { TokenField } from "../parts/token-field.tsx";
import type { Reading } from "../pasted.ts";
import { listPageOf, pageOf } from "../routes.ts";
import { isNoToken, pageOfName } from "../service/fleet.ts";
import { fleetKey } from "../service/keys.ts";
import { KeyedHead, useForgetting } from "./keyed.tsx";

/** Where a reading leads. With the fleet key a name comes first, and what is no token is searched for. */
async function findPage({ text, isToken }: Reading): Promise<string> {
  if (fleetKey() === "" || isToken) return pageOf(text);
  const named = await pageOfName(text);
  if (named) return named;
  return (await isNoToken(text)) ? listPageOf({ search: text }) : pageOf(text);
}

function OpenForm(): JSX.Element {
  const [typed, setTyped] = useState<Reading>({ text: "" });
  const leaving = useLeaving();
  const open = async (reading: Reading): Promise<void> => {
    const page = reading.text && (await findPage(reading));
    if (page && !leaving.aborted) location.assign(page);
  };
  return (
    <Form class="stack" onSubmit={() => open(typed)}>
      <TokenField
        label={fleetKey() === "" ? "Discovery URL" : "Name or discovery URL"}
        placeholder={`${location.origin}/…`}
        required={!typed.problem}
        onReading={setTyped}
        onPick={open}
      >
        <button type="submit">Open</button>
      </TokenField>
    </Form>
  );
}

function Welcome(): JSX.Element {
  return (
    <header class="hero">
      <PageTitle>Start an etcd cluster</PageTitle>
      <p class="muted">
        Make a token, give it to every node, and watch them find each other.{" "}
        <a href={listPageOf({})}>Enter a team's key or the admin's</a> to see your clusters.
      </p>
    </header>
  );
}

/** Makes a token, or opens one. With the fleet key, it first shows what needs attention. */
export function HomePage(): JSX.Element {
  const { refusal, forget } = useForgetting();
  return (
    <>
      {fleetKey() === "" ? (
        <>
          <Welcome />
          {refusal && <Alert message={refusal.message} isInForm />}
        </>
      ) : (
        <>
          <KeyedHead title="Your clusters" forget={forget} />
          <FleetCard onRefused={forget} />
        </>
      )}
      <div class="columns">
        <Card title="New token">
          <NewTokenForm onRefused={forget} />
        </Card>
        <Card title="Open a token">
          <p class="muted">
            See how its cluster is, who was refused, and which nodes need a wipe. Paste its URL, or
            the line or file that sets it.
          </p>
          <OpenForm />
        </Card>
      </div>
    </>
  );
}
