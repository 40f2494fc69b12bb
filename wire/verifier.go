package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"
)

const (
	scramPlain = "SCRAM-SHA-256"
	scramPlus  = "SCRAM-SHA-256-PLUS"

	// PostgreSQL's defaults.
	scramIterations = 4096
	scramSaltSize   = 16
)

// Verifier checks a password by SCRAM-SHA-256, without holding the password.
type Verifier struct {
	credentials scram.StoredCredentials
}

// NewVerifier derives a verifier from a password, with a fresh salt.
func NewVerifier(password string) (Verifier, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// PostgreSQL and its clients use a password that SASLprep rejects as it is.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return Verifier{}, err
		}
	}
	credentials, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(randomBytes(scramSaltSize)), Iters: scramIterations})
	return Verifier{credentials}, err
}

var verifierFormat = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,8}):([^$:]+)\$([^$:]+):([^$:]+)$`)

// ParseVerifier reads a verifier in the format of pg_authid.rolpassword.
func ParseVerifier(text string) (Verifier, error) {
	malformed := errors.New("not a SCRAM-SHA-256 verifier")
	parts := verifierFormat.FindStringSubmatch(text)
	if parts == nil {
		return Verifier{}, malformed
	}
	iterations, err1 := strconv.Atoi(parts[1])
	salt, err2 := base64.StdEncoding.DecodeString(parts[2])
	stored, err3 := base64.StdEncoding.DecodeString(parts[3])
	server, err4 := base64.StdEncoding.DecodeString(parts[4])
	if errors.Join(err1, err2, err3, err4) != nil || len(stored) != sha256.Size || len(server) != sha256.Size {
		return Verifier{}, malformed
	}
	factors := scram.KeyFactors{Salt: string(salt), Iters: iterations}
	return Verifier{scram.StoredCredentials{KeyFactors: factors, StoredKey: stored, ServerKey: server}}, nil
}

// Decoy returns a verifier that no password matches, for a user who does not
// exist. Its salt depends only on the name and the secret, as a real one does
// not change between attempts either.
func Decoy(user string, secret []byte) Verifier {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(user))
	factors := scram.KeyFactors{Salt: string(mac.Sum(nil)[:scramSaltSize]), Iters: scramIterations}
	return Verifier{scram.StoredCredentials{KeyFactors: factors, StoredKey: randomBytes(sha256.Size), ServerKey: randomBytes(sha256.Size)}}
}

// Encode returns the verifier in the format that [ParseVerifier] reads.
func (v Verifier) Encode() string {
	encode, c := base64.StdEncoding.EncodeToString, v.credentials
	return fmt.Sprintf("%s$%d:%s$%s:%s", scramPlain, c.Iters, encode([]byte(c.Salt)), encode(c.StoredKey), encode(c.ServerKey))
}

// Check has the client prove that it knows the password. Over TLS it offers
// channel binding.
func (v Verifier) Check(client *Client) error {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return v.credentials, nil })
	if err != nil {
		return err
	}
	conversation, mechanisms := server.NewConversation(), []string{scramPlain}
	if binding, ok := client.channelBinding(); ok {
		conversation, mechanisms = server.NewConversationWithChannelBinding(binding), []string{scramPlus, scramPlain}
	}
	denied := fatal("28P01", fmt.Sprintf("password authentication failed for user %q", client.User))

	var first pgproto3.SASLInitialResponse
	if err := client.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return err
	}
	wanted := scramPlain
	if strings.HasPrefix(string(first.Data), "p=") {
		wanted = scramPlus
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil || first.AuthMechanism != wanted {
		return denied
	}
	var proof pgproto3.SASLResponse
	if err := client.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return err
	}
	signature, err := conversation.Step(string(proof.Data))
	if err != nil || !conversation.Valid() {
		return denied
	}
	return client.Out.Send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
}

func randomBytes(n int) []byte {
	random := make([]byte, n)
	rand.Read(random)
	return random
}
