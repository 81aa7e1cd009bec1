// Makes one call with fetch, and prints the reply. Its argument says which call.
// <top>
// </top>
// <model>
const fetchModel = fetch;
// </model>
const freshToken = async () => "a-fresh-token";

async function askTheModel() {
  const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
  const init = {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "gpt-4o-mini", messages: [{ role: "user", content: "Say something." }] }),
  };
  let response = await fetchModel(url, init);
  // <token>
  // </token>
  if (!response.ok) throw new Error(`The model answered ${response.status}.`);
  return response;
}

async function read() {
  const response = await fetch(`${process.env.HK_SHOP_URL}/orders/7`, {
    // <options>
    // </options>
  });
  // <status>
  // </status>
  if (response.status >= 500) throw new Error("The shop is down.");
  return response;
}

function refund() {
  const url = `${process.env.HK_SHOP_URL}/refunds`, init = { method: "POST", body: "order=7" };
  // <key>
  // </key>
  return fetch(url, init).catch(() => fetch(url, init));
}

console.log(await (await { askTheModel, read, refund }[process.argv[2]]()).text());
