// Start Swagger UI, and let every example succeed as it stands.
//
// Each tab gets example names of its own, so a tour meets nothing that exists. The ids that the examples make are
// copied into the calls that need them, along the document's `links`.

const EXAMPLE = "throwaway";

sessionStorage.tour ??= `${EXAMPLE}-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
const tour = sessionStorage.tour;
const spec = JSON.parse((await (await fetch("openapi.json")).text()).replaceAll(EXAMPLE, tour));
const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);
const exampleFile = spec.paths["/datasets"].post.requestBody.content["application/octet-stream"].example;
let tourJob;

const ui = SwaggerUIBundle({
  spec,
  dom_id: "#swagger-ui",
  deepLinking: true,
  defaultModelsExpandDepth: -1,
  tryItOutEnabled: true,
  validatorUrl: null,
  requestInterceptor,
});

async function requestInterceptor(request) {
  const { pathname } = new URL(request.url);
  if (request.method === "POST" && pathname.endsWith("/datasets")) request.body ||= exampleFile;
  if (tourJob && pathname.endsWith(`/jobs/${tourJob.id}/cancel`)) await restartJob(request);
  const operation = operations.find(({ path, method }) => method === "post" && pathname.endsWith(path));
  if (isOfTour(operation, request.body)) {
    request.responseInterceptor = (response) => followLinks(operation, request, response);
  }
  return request;
}

/** An id that belongs to real data must never be filled into a call that deletes. */
function isOfTour(operation, body) {
  if (!operation || typeof body !== "string") return false;
  const examples = Object.values(operation.requestBody?.content["application/json"]?.examples ?? {});
  return body.includes(tour) || examples.some(({ value }) => JSON.stringify(value, null, 2) === body);
}

function followLinks(operation, request, response) {
  for (const link of Object.values(operation.responses[response.status]?.links ?? {})) {
    const target = operations.find(({ operationId }) => operationId === link.operationId);
    for (const [name, expression] of Object.entries(link.parameters)) {
      const id = expression
        .split("#/")[1]
        .split("/")
        .reduce((part, key) => part?.[key], response.body);
      if (id) ui.specActions.changeParam([target.path, target.method], name, "path", id);
    }
  }
  if (response.status === 202 && operation.operationId === "simulate_study")
    tourJob = { id: response.body.id, request };
  return response;
}

/** Only a job that has not ended can be cancelled, so the tour's simulation starts again, and this time is long. */
async function restartJob(cancelling) {
  const { url, method, headers, body } = tourJob.request;
  const long = JSON.stringify({ ...JSON.parse(body), replicates: 100_000 });
  const job = await (await fetch(url, { method, headers, body: long })).json();
  cancelling.url = cancelling.url.replace(tourJob.id, job.id);
}
