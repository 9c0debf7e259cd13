// Command sluice is a rate limiter that operators can watch and steer.
package main

func main() {}
