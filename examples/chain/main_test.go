package main

func Example() {
	main()
	// Output:
	// Requests for one click, with four attempts in each service:
	//                without signals with signals
	// service 1                    1            1
	// service 2                    4            1
	// service 3                   16            1
	// service 4                   64            1
	// service 5                  256            1
	// dead database             1024            4
}
