package notebookutils_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"synapsekernel/internal/notebookutils"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/secret"
	"synapsekernel/internal/testing/memorytransport"
	"synapsekernel/internal/testing/notebooktest"
)

var service = notebookutils.Service{Credentials: new(memorytransport.Cluster).OpenCredentials(nil)}

func newCall(text string) protocol.CallEvent {
	tokens := strings.Split(text, " ")
	return protocol.CallEvent{Function: tokens[0], Arguments: tokens[1:]}
}

func TestGetSecretPrefersTheVariableAndMasksTheValue(t *testing.T) {
	t.Setenv("SYNAPSE_SECRET_A", "from-the-variable")
	for call, expected := range map[string]any{
		"get_secret SYNAPSE_SECRET_A team a": "from-the-variable",
		"get_secret SYNAPSE_SECRET_B team b": "value-of-b-in-team",
		"get_secret SYNAPSE_SECRET_B":        nil,
		"get_token storage":                  "issued-for-storage",
	} {
		if response := service.Call(t.Context(), newCall(call)); response.Result != expected || response.Error != "" {
			t.Errorf("%s returned %+v; expected %v", call, response, expected)
		}
		if value, isText := expected.(string); isText && secret.MaskText(value) != secret.Mask {
			t.Errorf("the result of %s is not masked", call)
		}
	}
	if response := service.Call(t.Context(), newCall("get_secret PATH")); response.Error == "" {
		t.Error("a variable without the prefix was returned")
	}
}

func TestReadNotebook(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string][]byte{
		"steps/child.ipynb": notebooktest.Encode(
			"--- parameters kernel=synapse-spark\nday = 1\n---\n%run helper {\"n\": 2}\n---\n%%sql\nselect :day"),
		"steps/helper.ipynb": notebooktest.Encode("--- kernel=synapse-spark\nprint(n)"),
		"scala.ipynb":        notebooktest.Encode("--- kernel=synapse-spark\n%%spark\nval a = 1"),
		"local.ipynb":        notebooktest.Encode("---\nday = 1\n---\n%%synapse -i day\nprint(day)"),
		"private.py":         []byte("key = 1"),
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	response := service.Call(t.Context(), newCall("read_notebook ./child steps/caller.ipynb"))
	called, _ := response.Result.(protocol.CalledNotebook)
	var actual []string
	for _, cell := range called.Cells {
		actual = append(actual,
			fmt.Sprintf("%s %t %d %q", cell.Label, cell.IsParameters, len(cell.Statements), cell.Code))
	}
	expected := []string{
		`<child.ipynb cell 1> false 0 "day = 1"`, `child.ipynb true 0 "pass"`, `helper.ipynb false 0 "n = 2\n"`,
		`<helper.ipynb cell 1> false 0 "print(n)"`, `<child.ipynb cell 3> false 1 "select :day"`,
	}
	if diff := cmp.Diff(expected, actual); diff != "" || called.Name != "child" || called.Path != "steps/child.ipynb" {
		t.Errorf("the response is %+v:\n%s", response, diff)
	}
	for name, fragment := range map[string]string{
		"scala": "it is Scala", "local": "uses the local Python", "private.py": "not a notebook", "absent": "no file",
	} {
		response := service.Call(t.Context(), newCall("read_notebook "+name+" "))
		if !strings.Contains(response.Error, fragment) {
			t.Errorf("the response for %s is %+v; expected an error with %q", name, response, fragment)
		}
	}
}

func TestPermissionsAllowOnlyWhatTheCodeNames(t *testing.T) {
	var permissions notebookutils.Permissions
	permissions.Grant("utils.credentials.getSecret('a', 'b')\n%pip install -r \\\n  'dist/a.txt'\nopen('b.whl')")
	permissions.Grant("%pip install --requirement=c.txt -cd.txt")
	for call, expected := range map[string]bool{
		"get_secret A": true, "describe_caller": true, "read_file dist/a.txt": true,
		"read_file c.txt": true, "read_file d.txt": true,
		"get_token storage": false, "read_notebook a ": false, "read_file b.whl": false,
	} {
		if err := permissions.Check(newCall(call)); (err == nil) != expected {
			t.Errorf("Check(%s) = %v; expected allowed = %t", call, err, expected)
		}
	}
}

func TestServeRespondsOnlyToTheToken(t *testing.T) {
	variable, err := service.Serve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, value, _ := strings.Cut(variable, "=")
	port, token, _ := strings.Cut(value, ":")
	for id, expected := range map[string]bool{token: true, "": false, token[1:]: false} {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		call := newCall("get_token storage")
		call.ID = id
		_, writeErr := connection.Write(protocol.Pack(call, nil))
		response, err := io.ReadAll(connection)
		if err := errors.Join(writeErr, err, connection.Close()); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(response), "issued-for-storage") != expected {
			t.Errorf("the response to the ID %q is %q", id, response)
		}
	}
}
