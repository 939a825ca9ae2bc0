package trajectory

import (
	"regexp"
	"strings"
)

// MaskText replaces e-mail addresses, card numbers and phone numbers, also where a
// URL has escaped them. Digits that nothing marks as either are left alone.
func MaskText(text string) string {
	text = emailAddress.ReplaceAllLiteralString(text, "[e-mail]")
	for _, kind := range numberKinds {
		text = kind.mask(text)
	}
	return text
}

var emailAddress = regexp.MustCompile(`[\pL\d_][\pL\d_.%+-]*(?:@|%40)(?:[\pL\d-]+\.)+\pL{2,}`)

var numberKinds = []numberKind{
	// Cards: in one piece, in fours, or grouped as American Express and Diners do.
	newNumberKind("[card]", `[2-6]\d{3}(?:\d{9,15}|(?:`+gap+`\d{4}){3}(?:`+gap+`\d{3})?|`+gap+`\d{6}`+gap+`\d{4,5})`,
		func(_, number string) bool { return passesLuhn(digitsOf(number)) }),
	// Phones: with a country's code, as in North America, with a trunk's zero, or called one.
	newNumberKind("[phone]", `(?:\+|%2[Bb])[1-9](?:(?:[ .()+-]|%20){0,2}\d){8,14}`, isNoDateOrFraction),
	newNumberKind("[phone]", `(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}`,
		func(_, _ string) bool { return true }),
	newNumberKind("[phone]", `(?:0[1-9]\d{0,3}|\(0[1-9]\d{0,3}\))(?:[ -]\d{2,8}){1,4}`, func(before, number string) bool {
		digits := len(digitsOf(number))
		return digits >= 10 && digits <= 11 && isNoDateOrFraction(before, number)
	}),
	newNumberKind("[phone]", `\(?\d(?:[ .()-]{0,2}\d){6,14}`, func(before, number string) bool {
		return phoneWord.MatchString(before) && isNoDateOrFraction(before, number)
	}),
}

const (
	gap        = `(?:[ +-]|%20)`
	lookBehind = 32 // bytes before a number that may say what it is
)

var (
	phoneWord      = regexp.MustCompile(`(?i)(?:phone|\btel|\bmobile|\bfax|\bcall)(?:[ _]?number)?(?: is| me)?(?: at| on)?\W{1,4}$`)
	dateOrFraction = regexp.MustCompile(`^\+?(?:\d{4}[.-]\d\d[.-]\d\d\b|\d\d[.-]\d\d[.-]\d{4}\b|\d+\.\d+(?:$| ))`)
	urlEscape      = regexp.MustCompile(`%[[:xdigit:]]{2}`)

	// What makes a number part of a longer one, a fraction or a name.
	joinedBefore = regexp.MustCompile(`(?:[[:alnum:]]|\d\.)$`)
	joinedAfter  = regexp.MustCompile(`^(?:[[:alnum:]]|\.\d)`)
)

// numberKind is one way to write a number that should not be shown.
type numberKind struct {
	label           string
	anywhere, whole *regexp.Regexp
	confirm         func(before, number string) bool
}

func newNumberKind(label, shape string, confirm func(before, number string) bool) numberKind {
	return numberKind{label, regexp.MustCompile(shape), regexp.MustCompile(`^(?:` + shape + `)$`), confirm}
}

func (k numberKind) mask(text string) string {
	var masked strings.Builder
	copied := 0
	for at := 0; ; {
		match := k.anywhere.FindStringIndex(text[at:])
		if match == nil {
			return masked.String() + text[copied:]
		}
		start := at + match[0]
		if end := k.endOf(text, start, at+match[1]); end > start {
			masked.WriteString(text[copied:start] + k.label)
			copied, at = end, end
		} else {
			at = start + 1 // one may begin within what only looked like one
		}
	}
}

// endOf returns where the number at start ends, or start if there is none. A match
// may have run on into the next number, such as a card's security code.
func (k numberKind) endOf(text string, start, end int) int {
	before := urlEscape.ReplaceAllLiteralString(text[max(0, start-lookBehind):start], " ")
	if joinedBefore.MatchString(before[max(0, len(before)-2):]) {
		return start
	}
	for ; end > start; end-- {
		if number := text[start:end]; !joinedAfter.MatchString(text[end:]) && k.whole.MatchString(number) && k.confirm(before, number) {
			break
		}
	}
	return end
}

func isNoDateOrFraction(_, number string) bool { return !dateOrFraction.MatchString(number) }

func digitsOf(number string) (digits []int) {
	for _, r := range urlEscape.ReplaceAllLiteralString(number, "") {
		if '0' <= r && r <= '9' {
			digits = append(digits, int(r-'0'))
		}
	}
	return digits
}

// passesLuhn checks the last digit of a card's number.
func passesLuhn(digits []int) bool {
	sum := 0
	for i, digit := range digits {
		if (len(digits)-i)%2 == 0 {
			digit = digit*2%10 + digit*2/10
		}
		sum += digit
	}
	return sum%10 == 0
}
