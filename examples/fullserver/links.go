package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

const linkProviderID = "link"

// addLinkProvider adds the service at which people can link an account, if the flags name one.
func addLinkProvider(cfg *oauthmcp.Config, f flags) error {
	if f.linkIssuer == "" && f.linkClientID == "" {
		return nil
	}
	provider, err := upstream.OIDC(upstream.OIDCConfig{
		ID: linkProviderID, Issuer: f.linkIssuer, ClientID: f.linkClientID, ClientSecret: os.Getenv("LINK_CLIENT_SECRET"),
	})
	if err != nil {
		return fmt.Errorf("-link-issuer, -link-client-id: %w", err)
	}
	cfg.LinkProviders = []oauthmcp.Provider{provider}
	return nil
}

type linkStatus struct {
	Subject string `json:"subject"`
}

// addLinkStatus adds a tool that asks the linked service who the caller is there. If they have no
// link, the client's error says so, and gosdk turns that into a request to make one.
func addLinkStatus(tools *mcp.Server, srv *oauthmcp.Server, issuer string) {
	tool := &mcp.Tool{Name: "link_status", Description: "Says who you are at the linked service."}
	mcp.AddTool(tools, tool, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, linkStatus, error) {
		// A real tool knows its API's address. This one works with any provider, so it looks that up.
		var metadata struct {
			UserInfo string `json:"userinfo_endpoint"`
		}
		if err := getJSON(ctx, http.DefaultClient, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", &metadata); err != nil {
			return nil, linkStatus{}, err
		}
		var person struct {
			Subject string `json:"sub"`
		}
		err := getJSON(ctx, srv.UpstreamClient(ctx, linkProviderID), metadata.UserInfo, &person)
		return nil, linkStatus{person.Subject}, err
	})
}

func getJSON[T any](ctx context.Context, client *http.Client, url string, into *T) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the linked service answered %s; try again shortly", resp.Status)
	}
	return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(into)
}
