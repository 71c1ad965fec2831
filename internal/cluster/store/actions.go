package store

import (
	"context"
	"errors"

	"k8s.io/client-go/util/retry"

	"github.com/prpod/prpod/internal/preview"
)

// ErrNoRecord means that a preview has no record to store an action in.
var ErrNoRecord = errors.New("the preview has no record")

// Ask stores an action in a preview's record, for the next pass to carry out. decide is given the record
// as it is now, and is called again if that changes before the write.
func (c *Client) Ask(ctx context.Context, ref preview.Ref, decide func(*preview.Record) (preview.Action, error)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := c.Record(ctx, ref)
		if err != nil {
			return err
		}
		if object == nil {
			return ErrNoRecord
		}
		record, err := preview.DecodeRecord(object)
		if err != nil {
			return err
		}
		if record.Blank() {
			return ErrNoRecord
		}
		record.Action, err = decide(record)
		if err != nil {
			return err
		}
		object, err = record.Encode(ref)
		if err == nil {
			_, err = c.SaveRecord(ctx, object)
		}
		return err
	})
}
