package clients

// An Exchange lets a client trade a token for one resource for a token for another. Both are as
// resource.Resource.ConfiguredURL returns them.
type Exchange struct {
	From, To string
	// BeyondWorkspace lets a token for a workspace be traded for a resource that has none.
	BeyondWorkspace bool
}

// ExchangeTargets returns the resources for which the client may trade a token for from.
func (c *Client) ExchangeTargets(from string) (targets []string) {
	for _, x := range c.Exchanges {
		if x.From == from {
			targets = append(targets, x.To)
		}
	}
	return targets
}
