package jwks

import "context"

// Check returns an error unless the keys of src are cached or can be fetched.
func (c *Cache) Check(ctx context.Context, src Source) error {
	if c.fresh(ctx, src) != nil {
		return nil
	}
	_, err := c.flights.Do(ctx, src.cacheKey(), func(ctx context.Context) (*entry, error) { return c.replace(ctx, src, nil) })
	return err
}
