import { homePage } from "./home-page.ts";
import { listPage } from "./list-page.ts";
import { tokenIn } from "./pasted.ts";
import { tokenPage } from "./token-page.ts";

let leaving = new AbortController();

function route(main: HTMLElement): void {
  leaving.abort();
  leaving = new AbortController();
  const [, isList, escaped] = /^#\/tokens(?:(\/?$)|\/(.+))/.exec(location.hash) ?? [];
  const page = isList === undefined ? (escaped ? "token" : "home") : "list";
  document.title = page === "list" ? "All tokens · Muster" : "Muster";
  for (const link of document.querySelectorAll<HTMLElement>("[data-page]"))
    link.ariaCurrent = link.dataset.page === page ? "page" : null;
  if (page === "list") listPage(main, leaving.signal);
  else if (page === "home") homePage(main);
  else tokenPage(main, tokenIn(location.hash), leaving.signal);
}

const main = document.querySelector("main");
if (main) {
  const navigate = (): void => {
    route(main);
    scrollTo(0, 0);
    if (!main.contains(document.activeElement)) main.querySelector("h1")?.focus();
  };
  addEventListener("hashchange", navigate);
  // A link to the present page fires no event, and the home page may be showing a made token.
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) {
    link.addEventListener("click", () => link.hash === location.hash && navigate());
  }
  route(main);
}
