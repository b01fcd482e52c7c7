package state

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWalkSortsByWholePath(t *testing.T) {
	dir := t.TempDir()
	// A slash sorts after - and ., and before 0.
	want := []string{"a", "a/b", "a/b.c", "a/b/x", "a-1", "a-1/x", "a.txt", "a0", "a0/x", "b"}
	for _, file := range []string{"a/b/x", "a/b.c", "a-1/x", "a.txt", "a0/x", "b", "a/skipped/x"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o644))
	}

	items, err := Observer{}.Walk(dir, func(name string) bool { return name == "skipped" })

	require.NoError(t, err)
	var got []string
	for _, item := range items {
		got = append(got, item.Path)
	}
	require.Equal(t, slices.Sorted(slices.Values(want)), got)
}
