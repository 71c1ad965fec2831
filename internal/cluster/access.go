package cluster

import (
	"context"
	"encoding/json"

	authorization "k8s.io/api/authorization/v1"
)

// Allows asks the API server whether a user has a right. With no user, it asks about the caller.
func (c *Core) Allows(ctx context.Context, question authorization.SubjectAccessReviewSpec) (bool, error) {
	review, resource := authorization.SubjectAccessReview{Spec: question}, "subjectaccessreviews"
	if question.User == "" {
		resource = "selfsubjectaccessreviews"
	}
	body, _ := json.Marshal(review) // plain fields always encode
	err := Decode(ctx, c.JSON("POST", "authorization.k8s.io/v1").Resource(resource).Body(body), &review)
	return review.Status.Allowed, err
}
