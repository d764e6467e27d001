"""What tests share: throwaway databases, and crewline itself, in this process or in its own."""
