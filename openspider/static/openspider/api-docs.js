const docs = document.getElementById("docs");
SwaggerUIBundle({
  url: "/api/schema",
  domNode: docs,
  validatorUrl: null,
  syntaxHighlight: false, // It writes inline styles, which the CSP refuses.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = docs.dataset.csrf;
    return request;
  },
});
