package telemetry_test

import (
	"fmt"
	"log"
	"net/http"

	"go.opentelemetry.io/otel/attribute"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/telemetry"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// Unless the options name others, metrics and spans go to the providers that the program has given to
// otel.SetMeterProvider and otel.SetTracerProvider.
func ExampleNew() {
	observer, err := telemetry.New(telemetry.Options{Attributes: []attribute.KeyValue{attribute.String("mcp.server", "notes")}})
	if err != nil {
		log.Fatal(err)
	}
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{}, oauthmcp.ErrDenied
		}),
		Observe: observer,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(srv.Issuer())
	// Output: https://mcp.example.com
}
