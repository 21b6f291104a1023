import { type JSX, render } from "preact";
import { useState } from "preact/hooks";
import { UnsavedNotices } from "./cards/unsaved.tsx";
import { AuditLogPage } from "./pages/audit.tsx";
import { CreatedPage } from "./pages/created.tsx";
import { HomePage } from "./pages/home.tsx";
import { ListPage } from "./pages/list.tsx";
import { TokenOrNamePage } from "./pages/token-or-name.tsx";
import { useListener } from "./parts/hooks.ts";
import { auditPageOf, listPageOf, type Route, routeOf } from "./routes.ts";
import { keyChanges, unsavedTokens } from "./service/keys.ts";

const sections = [
  ["home", "#/", "Home"],
  ["list", listPageOf({}), "All tokens"],
  ["audit", auditPageOf({}), "Audit"],
] as const;

function Page({ route }: { route: Route }): JSX.Element {
  if (route.page === "list") return <ListPage />;
  if (route.page === "audit") return <AuditLogPage />;
  if (route.page === "created") return <CreatedPage token={route.token} />;
  if (route.page === "token") return <TokenOrNamePage text={route.token} />;
  return <HomePage />;
}

function Console(): JSX.Element {
  const [{ route, visit }, setPlace] = useState({ route: routeOf(location.hash), visit: 0 });
  const [, setKeyChange] = useState<Event>();
  useListener(window, "hashchange", () => {
    setPlace({ route: routeOf(location.hash), visit: visit + 1 });
    scrollTo(0, 0);
  });
  // Any part may read the keys as it is drawn, so all are drawn again.
  useListener(keyChanges, "change", setKeyChange);
  useListener(window, "beforeunload", (event) => {
    if (unsavedTokens().length > 0) event.preventDefault();
  });
  return (
    <>
      <nav aria-label="Main">
        <a class="brand" href="#/">
          <img src={new URL("icon.svg", import.meta.url).href} alt="" width="24" height="24" />
          Muster
        </a>
        {sections.map(([page, href, title]) => (
          <a key={page} href={href} aria-current={page === route.page ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      <aside>
        <UnsavedNotices except={route.page === "created" ? route.token : ""} />
      </aside>
      <main>
        <Page key={visit} route={route} />
      </main>
    </>
  );
}

render(<Console />, document.body);
