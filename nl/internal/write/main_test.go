package write

import (
	"testing"

	"github.com/pgjudge/pgjudge/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
