import { auditPage } from "./pages/audit.ts";
import { createdPage, unsavedNotices } from "./pages/created.ts";
import { homePage } from "./pages/home.ts";
import { listPage } from "./pages/list.ts";
import { tokenPage } from "./pages/token.ts";
import { region } from "./parts/dom.ts";
import { createdPageOf, routeOf } from "./routes.ts";
import { keyChanges, unsavedTokens } from "./service/keys.ts";

let leaving = new AbortController();
const reminders = region(unsavedNotices);

function remind(): void {
  reminders.update(unsavedTokens().filter(({ token }) => createdPageOf(token) !== location.hash));
}

function show(main: HTMLElement): void {
  leaving.abort();
  leaving = new AbortController();
  const route = routeOf(location.hash);
  document.title = "Muster";
  for (const link of document.querySelectorAll<HTMLElement>("[data-page]"))
    link.ariaCurrent = link.dataset.page === route.page ? "page" : null;
  remind();
  if (route.page === "list") listPage(main, leaving.signal);
  else if (route.page === "audit") auditPage(main, leaving.signal);
  else if (route.page === "created") createdPage(main, route.token);
  else if (route.page === "token") tokenPage(main, route.token, leaving.signal);
  else homePage(main, leaving.signal);
}

const main = document.querySelector("main");
if (main) {
  document.querySelector("aside")?.append(reminders.element);
  keyChanges.addEventListener("unsaved", remind);
  addEventListener("beforeunload", (event) => {
    if (unsavedTokens().length > 0) event.preventDefault();
  });
  addEventListener("hashchange", () => {
    show(main);
    scrollTo(0, 0);
    if (!main.contains(document.activeElement)) main.querySelector("h1")?.focus();
  });
  show(main);
}
