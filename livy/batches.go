package livy

import (
	"context"
	"errors"
	"fmt"
)

// CreateBatch submits a batch at most once.
func (c *Client) CreateBatch(ctx context.Context, spec Spec) (Batch, error) {
	if !c.dialect.Batches {
		return Batch{}, fmt.Errorf("the Livy endpoint of %s runs sessions, but no batch jobs", c.dialect.Name)
	}
	return c.create(ctx, batches, spec, spec)
}

// Batch returns a batch's state, or ErrNotFound if the server has deleted it.
func (c *Client) Batch(ctx context.Context, id ID) (Batch, error) {
	batch, err := c.describe(ctx, batches, id)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("batch %s was %w on %s", id, err, c.rest.Service)
	}
	return batch, err
}

// FindBatch returns the batch with this name, or ErrNotFound.
func (c *Client) FindBatch(ctx context.Context, name string) (Batch, error) {
	return c.find(ctx, batches, name)
}

// DeleteBatch stops a batch. Apache Livy also deletes its state and its log.
func (c *Client) DeleteBatch(ctx context.Context, id ID) error { return c.delete(ctx, batches, id) }
