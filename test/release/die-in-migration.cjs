// Preloaded into a service, which then dies as it reads the sixth old token.
const { parse } = JSON;
let tokensRead = 0;
JSON.parse = (text, ...rest) => {
  if (String(text).includes('"forgottenRevision"') && ++tokensRead === 6)
    process.kill(process.pid, "SIGKILL");
  return parse(text, ...rest);
};
