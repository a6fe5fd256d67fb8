package gosdk

// NewHandler lets a test hold the adapter.
var NewHandler = newHandler
