import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { Alert, Card, PageTitle } from "../parts/frames.tsx";
import { takeFocus, useTabTitle } from "../parts/hooks.ts";
import { Form, KeyField } from "../parts/inputs.tsx";
import {
  fleetKey,
  fleetKeyWords,
  fleetTeam,
  forgetFleetKey,
  setFleetKey,
} from "../service/keys.ts";

/** Forgets the fleet key. It is given the service's refusal of the key, if that is why. */
export type Forget = (refusal?: Error) => void;

/** How a page forgets the fleet key, and why it last had to. */
export function useForgetting(): { refusal: Error | undefined; forget: Forget } {
  const [refusal, setRefusal] = useState<Error>();
  const forget: Forget = (error) => {
    // The next key may be another team's, and a search or a cursor names this one's tokens.
    if (!error) history.replaceState(null, "", location.href.replace(/(#.*?)\?.*/, "$1"));
    setRefusal(error);
    forgetFleetKey();
  };
  return { refusal, forget };
}

function describeHolder(): string {
  const team = fleetTeam();
  if (team === undefined) return "";
  return team === null ? "With the admin key" : `With the key of team ${team}`;
}

/** A page's title, whose key it is, and the button that forgets it. */
export function KeyedHead({ title, forget }: { title: string; forget: Forget }): JSX.Element {
  return (
    <header class="page-head">
      <div>
        <PageTitle>{title}</PageTitle>
        <p class="muted">{describeHolder()}</p>
      </div>
      <button type="button" onClick={() => forget()}>
        {fleetKeyWords.forget}
      </button>
    </header>
  );
}

function KeyRequest({
  title,
  refusal,
}: {
  title: string;
  refusal: Error | undefined;
}): JSX.Element {
  const [key, setKey] = useState("");
  return (
    <>
      <h1>{title}</h1>
      <Card title="This needs a key">
        <Form class="stack narrow" onSubmit={() => setFleetKey(key.trim())}>
          <KeyField
            label={fleetKeyWords.label}
            hint={`${fleetKeyWords.origin} It is kept until this tab closes.`}
            value={key}
            onValue={setKey}
            inputRef={takeFocus}
          />
          {refusal && <Alert message={refusal.message} isInForm />}
          <div>
            <button type="submit" class="primary">
              Continue
            </button>
          </div>
        </Form>
      </Card>
    </>
  );
}

/** A page that needs the fleet key, and asks for it whenever none is held. */
export function KeyedPage({
  title,
  children,
}: {
  title: string;
  children(forget: Forget): ComponentChildren;
}): JSX.Element {
  const { refusal, forget } = useForgetting();
  useTabTitle(title);
  if (fleetKey() === "") return <KeyRequest title={title} refusal={refusal} />;
  return (
    <>
      <KeyedHead title={title} forget={forget} />
      {children(forget)}
    </>
  );
}
