package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/prpod/prpod/internal/github"
)

const savedVersion = 1

// credentials are also the format of the file that they are saved to.
type credentials struct {
	Version   int    `json:"version"`
	GitHubURL string `json:"githubURL,omitempty"`
	github.NewApp
}

// storeOrSave saves to a file what the cluster does not take, since GitHub gives it only once.
func (s *Setup) storeOrSave(ctx context.Context, c credentials) error {
	failure := s.store(ctx, c)
	if failure == nil {
		return nil
	}
	c.Version = savedVersion
	data, _ := json.MarshalIndent(c, "", "  ") // plain fields always encode
	// Not into the current folder, which is a checkout.
	file, err := savePrivately(s.DataDir, data)
	if err != nil {
		file, err = savePrivately(os.TempDir(), data)
	}
	if err != nil {
		return fmt.Errorf("the App's credentials could be neither stored nor saved: %w\nDelete the App %s on GitHub, and run this again", errors.Join(failure, err), c.Page)
	}
	return fmt.Errorf("the App has been created, but its credentials could not be stored: %w\nThey are in a file that only you can read. Fix the cause, and run: prpod setup --from %q", failure, file)
}

func savePrivately(dir string, data []byte) (name string, _ error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "prpod-app-*.json") // for its owner alone
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// storeSaved deletes the file once the cluster has what is in it.
func (s *Setup) storeSaved(ctx context.Context) error {
	data, err := os.ReadFile(s.From)
	if err != nil {
		return fmt.Errorf("%w: give --from the file that prpod setup has named, or leave it out if that has been stored", err)
	}
	var c credentials
	switch err := json.Unmarshal(data, &c); {
	case c.Version > savedVersion:
		return fmt.Errorf("a later prpod has saved %s: use that one", s.From)
	case err != nil || c.ID == "" || c.Key == "":
		return fmt.Errorf("%s is not a file that prpod setup has saved: for an App of your own, give its credentials to `prpod install`", s.From)
	}
	if err := s.store(ctx, c); err != nil {
		return err
	}
	return os.Remove(s.From)
}
