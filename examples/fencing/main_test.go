package main

import "testing"

func TestDeposedLeaderCannotPay(t *testing.T) {
	b := &bank{paid: map[string]bool{}}
	if err := b.pay(2, "new"); err != nil {
		t.Fatal(err)
	}
	if err := b.pay(1, "late"); err == nil || b.paid["late"] {
		t.Errorf("term 1 paid after term 2: %v", err)
	}
}
