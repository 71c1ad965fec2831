package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/samples"
)

const shopPreview = "shop-pr-1"

// tellOfAStack goes on with a second repository, which has a Helm chart.
func (s *stage) tellOfAStack(ctx context.Context) error {
	if err := s.plane.StartControllers(); errors.Is(err, controlplane.ErrNoControllers) {
		fmt.Printf("\nThe steps with a Helm chart are left out, since %v.\n", err)
		return nil
	} else if err != nil {
		return err
	}
	s.shop.Merge(samples.Shop())

	fmt.Println("\n6. A PR is opened in acme/shop, whose chart has a web server, an API, a database, a migration and a seed.")
	if err := s.checkStack(ctx, s.shop.Open(titled("Add gift cards", "gift-cards"))); err != nil {
		return err
	}
	password, err := s.password(ctx)
	if err != nil {
		return err
	}

	fmt.Println("\n7. A commit changes the chart, and adds a second random value before the database's password.")
	const session = "{apiVersion: v1, kind: Secret, metadata: {name: session}, stringData: {key: {{ randAlphaNum 24 }}}}\n---\n"
	const file = "chart/templates/database.yaml"
	if err := s.checkStack(ctx, s.shop.PushFiles(1, fakegithub.Files{file: session + samples.Shop()[file]})); err != nil {
		return err
	}
	if now, err := s.password(ctx); err != nil || now != password {
		return errors.Join(errors.New("the database's password has changed"), err)
	}
	fmt.Println("   ok  the generated password is the same as before")
	return nil
}

// checkStack delivers a change, and waits until the stack is ready and both its links show that commit.
func (s *stage) checkStack(ctx context.Context, change fakegithub.Change) error {
	if err := s.deliver(ctx, change); err != nil {
		return err
	}
	hosts := []string{shopPreview + "." + localhost(s.router), "api--" + shopPreview + "." + localhost(s.router)}
	return await.Until(ctx, 2*time.Minute, func() error {
		object, err := s.plane.ConfigMaps(namespace).Get(ctx, shopPreview, metav1.GetOptions{})
		if err != nil {
			return err
		}
		record, err := preview.DecodeRecord(object)
		if err != nil || record.State != preview.Ready || record.Serving != change.SHA {
			return errors.Join(fmt.Errorf("%s is not ready at %.7s", shopPreview, change.SHA), err)
		}
		for _, host := range hosts {
			if page, err := get(ctx, s.router, host, "/", http.StatusOK); err != nil || !strings.Contains(page, change.SHA) {
				return errors.Join(fmt.Errorf("%s does not serve %.7s", host, change.SHA), err)
			}
		}
		fmt.Printf("   ok  %d objects are ready in the namespace %s, at commit %.7s\n", len(record.Wanted.Stack.Outline), shopPreview, change.SHA)
		fmt.Printf("   ok  its links are http://%s and http://%s\n", hosts[0], hosts[1])
		return nil
	})
}

func (s *stage) password(ctx context.Context) (string, error) {
	secrets, err := s.plane.Objects(ctx, shopPreview, preview.SecretKind)
	if err != nil {
		return "", err
	}
	secret, err := secrets.Get(ctx, shopPreview+"-db", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	password, _, err := unstructured.NestedString(secret.Object, "data", "password")
	return password, err
}
